package v1

type Policy struct{ Limit int }
