"""A request makes the server answer 500.

`crashes` is the check. It first rules out the causes that endpoints share (`made_up_path`, `limits`), and then has
`shrinking` find the smallest request that still crashes.
"""
