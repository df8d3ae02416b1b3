"""Tables and users' text for a terminal, Markdown, CSV and LaTeX. Every command prints through these."""
