"""The local server behind `workings serve`. The page itself is in `render/page`."""
