"""What drives a prediction: what-ifs, contributions, heads and rank."""
