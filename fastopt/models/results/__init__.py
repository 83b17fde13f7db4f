"""What a fit returns: estimates, messages, predictions, tables and plots."""
