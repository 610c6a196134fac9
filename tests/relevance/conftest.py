from tests.candidates.conftest import new_world, one_thread

__all__ = ["new_world", "one_thread"]
