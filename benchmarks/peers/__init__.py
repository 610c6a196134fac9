"""What Recascade is compared with."""
