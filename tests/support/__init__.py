"""What tests share: references, generators, stand-ins and fixtures."""
