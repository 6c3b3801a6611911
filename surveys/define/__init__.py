"""What an author defines: surveys, rules, label phases and derived streams, and what they give."""
