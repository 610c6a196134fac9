"""Keeps a store in order: backups, rebuilds, upkeep and the schedule of trainings."""
