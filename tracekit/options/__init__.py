"""What users write: each option is declared once, for flags, TOML keys and keywords alike."""
