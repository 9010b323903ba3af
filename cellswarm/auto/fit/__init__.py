"""`auto` on a fit: many descents on the residuals, and the slopes at the best point for its standard errors."""
