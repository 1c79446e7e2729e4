"""From summaries to findings: intervals, baselines, thresholds, comparisons, slices, gates."""
