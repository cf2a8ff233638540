"""A user gets at an object that the server elsewhere shows to be not for them.

There is a module for each way in: a read that names the object, a read that shows it unasked, and a write.
"""
