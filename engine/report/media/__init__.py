"""One run as a storyboard or an animation, drawn with Pillow and no browser."""
