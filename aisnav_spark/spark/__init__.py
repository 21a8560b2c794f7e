"""The Spark session, its launcher and Hadoop's file system. All use of Spark's private API is here."""
