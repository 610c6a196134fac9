"""What every Recascade service stands on, and the Python client (`recascade.client`)."""
