package valkey

func Dial(url string) {}
