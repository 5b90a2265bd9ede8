"""Results for people and for other programs: terminal text, JSON, TSV, HTML and exports."""
