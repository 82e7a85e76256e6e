"""The page on which people review a release, their decisions, and a build's report.

A request goes from `server.py` to `service.py`, and `steps.py` says what the page in `page/` shows
for it. `queue.py` holds the rows to review, `journal.py` what reviewers did, and `clips.py` the
rule that settles a question. `decisions.py` applies the outcome to the next release, and `report/`
writes it up with the build's figures.
"""
