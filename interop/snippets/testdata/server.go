package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"

	"receiver/webhook"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret, _ := os.ReadFile("secret")
		body, _ := io.ReadAll(r.Body)
		if webhook.Verify(string(secret), r.Header, body) {
			w.WriteHeader(http.StatusNoContent)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})))
}
