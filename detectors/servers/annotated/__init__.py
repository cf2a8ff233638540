"""What Spring and ASP.NET share: annotated classes whose methods get their parameters bound."""
