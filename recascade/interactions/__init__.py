"""Users as stored: their events, their profile, and what they contribute to the counts."""
