"""Set-up, uninstall, the doctor and the updater."""
