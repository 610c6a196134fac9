"""What every part agrees on: the messages between the stages, errors, limits, ids and the base of settings."""
