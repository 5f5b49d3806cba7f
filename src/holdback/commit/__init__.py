"""Running a plan: the retraction loop, the judging of groups, dead letters, accounts and publication."""
