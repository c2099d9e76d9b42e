"""IF-THEN rules, and the classifier system that learns them."""
