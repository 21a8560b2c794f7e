"""From positions to clean tracks, fragments and sails."""
