"""People's own series: scikit-learn estimators, forecasts and their files."""
