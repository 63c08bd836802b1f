// Makes up a catalog for each request, and answers with its cheapest items.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/rand"
	"net/http"
	"sort"
)

type item struct {
	Name  string
	Price float64
}

func cheapest(response http.ResponseWriter, _ *http.Request) {
	items := make([]item, 600)
	for i := range items {
		items[i] = item{fmt.Sprintf("item %d", i), rand.Float64()}
	}
	text, _ := json.Marshal(items)
	json.Unmarshal(text, &items)
	sort.Slice(items, func(a, b int) bool { return items[a].Price < items[b].Price })
	json.NewEncoder(response).Encode(items[:20])
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:8003", http.HandlerFunc(cheapest)))
}
