package testservers

import (
	"encoding/json"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// gcsStandIn serves the calls of Cloud Storage's API that the gcs backend makes. Every bucket exists.
type gcsStandIn struct {
	*http.ServeMux
	mu         sync.Mutex
	objects    map[string]*gcsObject // by bucket and name, with a slash between
	generation int64
}

type gcsObject struct {
	Name       string `json:"name"`
	Generation int64  `json:"generation,string"`
	content    []byte
}

func newGCSStandIn() *gcsStandIn {
	s := &gcsStandIn{ServeMux: http.NewServeMux(), objects: map[string]*gcsObject{}}
	for route, handle := range map[string]http.HandlerFunc{
		"POST /storage/v1/b":                   func(http.ResponseWriter, *http.Request) {},
		"GET /storage/v1/b/{bucket}/o":         s.list,
		"POST /upload/storage/v1/b/{bucket}/o": s.upload,
		"/storage/v1/b/{bucket}/o/{name...}":   s.object,
		"/{bucket}/{name...}":                  s.object,
	} {
		s.HandleFunc(route, func(w http.ResponseWriter, request *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			handle(w, request)
		})
	}
	return s
}

func (s *gcsStandIn) list(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	var items []*gcsObject
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		rest, matches := strings.CutPrefix(key, request.PathValue("bucket")+"/"+query.Get("prefix"))
		if matches && (query.Get("delimiter") == "" || !strings.Contains(rest, query.Get("delimiter"))) {
			items = append(items, s.objects[key])
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"items": items})
}

// upload takes a request of two parts: the object's description, and its content.
func (s *gcsStandIn) upload(w http.ResponseWriter, request *http.Request) {
	_, parameters, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	parts := multipart.NewReader(request.Body, parameters["boundary"])
	object := &gcsObject{Name: request.URL.Query().Get("name")}
	for range 2 {
		part, err := parts.NextPart()
		if err == nil {
			object.content, err = io.ReadAll(part)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	key := request.PathValue("bucket") + "/" + object.Name
	if !gcsConditionHolds(w, request, s.objects[key]) {
		return
	}
	s.generation++
	object.Generation = s.generation
	s.objects[key] = object
	_ = json.NewEncoder(w).Encode(object)
}

func (s *gcsStandIn) object(w http.ResponseWriter, request *http.Request) {
	key := request.PathValue("bucket") + "/" + request.PathValue("name")
	switch object := s.objects[key]; {
	case object == nil:
		http.Error(w, `{"error": {"code": 404, "message": "No such object"}}`, http.StatusNotFound)
	case !gcsConditionHolds(w, request, object):
	case request.Method == http.MethodDelete:
		delete(s.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case request.URL.Query().Get("alt") == "media" || !strings.HasPrefix(request.URL.Path, "/storage/"):
		_, _ = w.Write(object.content)
	default:
		_ = json.NewEncoder(w).Encode(object)
	}
}

// gcsConditionHolds answers the request if not. Generation 0 stands for no object.
func gcsConditionHolds(w http.ResponseWriter, request *http.Request, object *gcsObject) bool {
	var generation int64
	if object != nil {
		generation = object.Generation
	}
	if wanted := request.URL.Query().Get("ifGenerationMatch"); wanted == "" || wanted == strconv.FormatInt(generation, 10) {
		return true
	}
	http.Error(w, `{"error": {"code": 412, "message": "Precondition failed", "errors": [{"reason": "conditionNotMet"}]}}`, http.StatusPreconditionFailed)
	return false
}
