"""From ranked candidates to the list that is shown: eligibility, caps and exploration."""
