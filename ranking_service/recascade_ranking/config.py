"""The ranking service's settings."""

from pydantic import Field

from recascade.contracts.settings import Section


class FactorsConfig(Section):
    factors: int = Field(default=32, ge=3, le=1024)
    """The width of a vector, the two biases included."""
    iterations: int = Field(default=8, ge=1)
    """Rounds of alternating least squares."""
    penalty: float = Field(default=20, gt=0)
    """The L2 penalty on the factors. For ratings, `train` starts here and picks the best on held-out ones."""
    bias_penalty: float = Field(default=4, gt=0)
    """The L2 penalty on the biases, in ratings: a bias is halved when so many stand behind it."""
    confidence: float = Field(default=6, gt=0)
    """For implicit feedback, how many unobserved cells an event of average weight outweighs."""


class BlendConfig(Section):
    doubt: float = Field(default=2.0, gt=0)
    """In the fixed blend, neighbours weigh c / (c + this) against content, where c is the number of co-users."""


class BlendTrainingConfig(Section):
    least_questions: int = Field(default=400, ge=1)
    """With fewer replayed events whose item was among the candidates, the fixed blend stays."""
    units: int = Field(default=32, ge=4, multiple_of=4)
    """The width of the network's first layer. The second has half as many."""
    epochs: float = Field(default=8, gt=0)
    """Passes over the questions."""
    learning_rate: float = Field(default=0.006, gt=0)
    """Adam's first step, which then falls to 0."""
    weight_decay: float = Field(default=0.3, ge=0)
    """Pulls the weights towards 0 at each step, times the learning rate."""
