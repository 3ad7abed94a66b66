"""Steps as heat maps, in SVG, PNG and PDF."""
