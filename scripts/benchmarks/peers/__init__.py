"""Other ways to do torchpg's work, each at the fastest settings we found for it."""
