"""Parameters in, one launch, growth and another try if need be, and results out."""
