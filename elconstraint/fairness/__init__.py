"""What is compared between groups: criteria, scores, moments, rates and their intervals."""
