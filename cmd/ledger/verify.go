package main

type verifyCommand struct{}
