"""One fit for a whole expression in x: its text, the fit's arithmetic, the search for it and its proof."""
