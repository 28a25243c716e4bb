"""A shop with notes behind a login, and cached product pages. FAULT breaks it: see the suites."""
