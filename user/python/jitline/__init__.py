"""The parts of jitline that run inside Python."""
