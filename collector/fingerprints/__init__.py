"""What a survey says of each place, in the form that algorithms learn from.

`gathering` sums labelled scans into a `Training`, and `screening` takes out what is no evidence of
place. `Queries` are scans in the same terms. `holdout` splits the survey into folds.
"""
