"""A company's own terms for its data: codes, formulas and verified examples."""
