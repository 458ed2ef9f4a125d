"""From a study's stored predictions to its numbers. It needs neither the data nor torch."""
