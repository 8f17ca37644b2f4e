package webhook

func NewHandler() {}
