"""The live job's parsing and anomaly detection, on Structured Streaming."""
