"""The fault run: real processes do real work while things break, and a checker then looks for any breach."""
