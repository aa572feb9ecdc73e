"""Short, measured rules. They need rows and a function that labels rows, and nothing of a model's trees."""
