package main

import (
	"errors"
	"html/template"
	"log"
	"net/http"
)

// This file stands in for the host's own login. It asks for no password.

type user struct {
	Label, Tenant string
	Admin         bool
}

var users = map[string]user{
	"acme-admin":   {"Acme, administrator", "acme", true},
	"acme-viewer":  {"Acme, read-only", "acme", false},
	"globex-admin": {"Globex, administrator", "globex", true},
}

const sessionCookie = "saas_user"

func signedIn(r *http.Request) (user, error) {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return user{}, err
	}
	u, ok := users[cookie.Value]
	if !ok {
		return user{}, errors.New("no such user")
	}
	return u, nil
}

func login(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: r.PostFormValue("user"), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, "/webhooks/", http.StatusSeeOther)
}

func showAccounts(w http.ResponseWriter, r *http.Request) {
	if err := accountsPage.Execute(w, map[string]any{"Users": users, "Host": r.Host}); err != nil {
		log.Print(err)
	}
}

var accountsPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Ledgerly</title>
<style>
body { max-width: 30rem; margin: 10vh auto; padding: 1rem; font: 1rem/1.5 system-ui, sans-serif }
button { display: block; width: 100%; margin: .5rem 0; padding: .75rem; border: 0; border-radius: 8px; background: #4f46e5; color: #fff; font: inherit; cursor: pointer }
</style>
<h1>Ledgerly</h1>
<p>A made-up billing service. Sign in as one of its customers to see their webhooks.</p>
<form method="post" action="/login">
{{range $id, $user := .Users}}<button name="user" value="{{$id}}">{{$user.Label}}</button>{{end}}
</form>
<p>To try an endpoint of your own, use <code>http://{{.Host}}/receiver/ok</code>,
or end it in <code>flaky</code>, <code>down</code>, <code>slow</code> or <code>gone</code>.</p>
</html>`))
