"""The parts of the layout. Each builder yields the sections that a report has data for."""
