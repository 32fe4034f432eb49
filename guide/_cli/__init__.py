"""The `guide` command. Installed scripts call `app.main`, so that name must stay."""
