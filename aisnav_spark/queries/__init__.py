"""Commands that only read a lake. On local disk they start no JVM."""
