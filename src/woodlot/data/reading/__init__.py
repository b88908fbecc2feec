"""Reading the containers that users pass, column by column."""
