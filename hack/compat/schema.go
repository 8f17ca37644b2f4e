package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A schema is the part of JSON Schema that the CRDs and the charts use. It leaves
// out CEL rules, because their text does not show whether they became stricter.
type schema struct {
	Ref         string `json:"$ref"`
	Definitions map[string]*schema

	Type                        typeNames
	Format, Pattern             string
	ListType                    string `json:"x-kubernetes-list-type"`
	Default                     literal
	Enum                        []literal
	Minimum, MinLength          *int64
	Maximum, MaxLength          *int64
	MinItems, MinProperties     *int64
	MaxItems, MaxProperties     *int64
	Required                    []string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
	AllOf, AnyOf                []*schema

	// refusesAll is set for the schema that is written as false.
	refusesAll bool
}

func (s *schema) UnmarshalJSON(text []byte) error {
	var accepts bool
	if json.Unmarshal(text, &accepts) == nil {
		s.refusesAll = !accepts
		return nil
	}
	type fields schema // has no methods, so decoding it does not come back here
	return json.Unmarshal(text, (*fields)(s))
}

// typeNames is written as one name or as a list of names.
type typeNames []string

func (t *typeNames) UnmarshalJSON(text []byte) error {
	var name string
	if json.Unmarshal(text, &name) == nil {
		*t = typeNames{name}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(t))
}

// A literal is the text of a JSON value.
type literal string

func (l *literal) UnmarshalJSON(text []byte) error { //nolint:unparam // json.Unmarshaler requires the result
	*l = literal(text)
	return nil
}

// A schemaComparison finds where a schema refuses a value that the released
// schema accepted, or gives it another meaning.
type schemaComparison struct {
	releasedRoot, currentRoot *schema
	breaks                    []string
}

func compareSchemas(name string, released, current *schema) []string {
	c := schemaComparison{releasedRoot: released, currentRoot: current}
	c.compare(name, released, current)
	return c.breaks
}

func (c *schemaComparison) report(path, format string, args ...any) {
	c.breaks = append(c.breaks, path+": "+fmt.Sprintf(format, args...))
}

func (c *schemaComparison) compare(path string, was, is *schema) {
	was, is = c.releasedRoot.resolve(was), c.currentRoot.resolve(is)
	if was.refusesAll {
		return
	}
	if is.refusesAll {
		c.report(path, "no longer accepted")
		return
	}
	c.compareValues(path, was, is)
	c.compareBounds(path, was, is)
	c.compareParts(path, was, is)

	for _, name := range without(is.Required, was.Required) {
		c.report(path+"."+name, "newly required")
	}
	for name, property := range was.Properties {
		if is.Properties[name] == nil {
			c.report(path+"."+name, "removed")
		} else {
			c.compare(path+"."+name, property, is.Properties[name])
		}
	}
	if was.Items != nil || is.Items != nil {
		c.compare(path+"[]", was.Items, is.Items)
	}
	if was.AdditionalProperties != nil || is.AdditionalProperties != nil {
		c.compare(path+".*", was.AdditionalProperties, is.AdditionalProperties)
	}
}

// compareParts compares the parts of allOf and anyOf by their position, so a new part must go last.
func (c *schemaComparison) compareParts(path string, was, is *schema) {
	for i, part := range is.AllOf {
		var released *schema
		if i < len(was.AllOf) {
			released = was.AllOf[i]
		}
		c.compare(path, released, part)
	}

	switch {
	case len(is.AnyOf) == 0:
	case len(was.AnyOf) == 0:
		c.compare(path, was, is.AnyOf[0])
	case len(is.AnyOf) < len(was.AnyOf):
		c.report(path, "anyOf accepts less")
	default:
		for i, alternative := range was.AnyOf {
			c.compare(path, alternative, is.AnyOf[i])
		}
	}
}

func (c *schemaComparison) compareValues(path string, was, is *schema) {
	same := func(keyword, was, is string) {
		if was != is {
			c.breaks = append(c.breaks, changed(path+" "+keyword, was, is))
		}
	}
	same("default", string(was.Default), string(is.Default))
	same("format", was.Format, is.Format)
	same("list type", was.ListType, is.ListType)
	if is.Pattern != "" {
		same("pattern", was.Pattern, is.Pattern)
	}
	if len(is.Type) > 0 && (len(was.Type) == 0 || len(without(was.Type, is.Type)) > 0) {
		same("type", strings.Join(was.Type, " or "), strings.Join(is.Type, " or "))
	}

	if len(is.Enum) == 0 {
		return
	}
	if len(was.Enum) == 0 {
		c.report(path, "newly limited to %s", is.Enum)
	}
	for _, value := range without(was.Enum, is.Enum) {
		c.report(path, "no longer accepts %s", value)
	}
}

func (c *schemaComparison) compareBounds(path string, was, is *schema) {
	lower := func(keyword string, was, is *int64) {
		if is != nil && (was == nil || *is > *was) {
			c.report(path, "%s tightened to %d", keyword, *is)
		}
	}
	upper := func(keyword string, was, is *int64) {
		if is != nil && (was == nil || *is < *was) {
			c.report(path, "%s tightened to %d", keyword, *is)
		}
	}
	lower("minimum", was.Minimum, is.Minimum)
	lower("minLength", was.MinLength, is.MinLength)
	lower("minItems", was.MinItems, is.MinItems)
	lower("minProperties", was.MinProperties, is.MinProperties)
	upper("maximum", was.Maximum, is.Maximum)
	upper("maxLength", longestText(was), is.MaxLength)
	upper("maxItems", was.MaxItems, is.MaxItems)
	upper("maxProperties", was.MaxProperties, is.MaxProperties)
}

// resolve follows a reference to one of the definitions in s. A schema that is
// left out accepts everything, and a broken reference accepts nothing.
func (s *schema) resolve(part *schema) *schema {
	if part == nil {
		return &schema{}
	}
	if part.Ref == "" {
		return part
	}
	if definition := s.Definitions[strings.TrimPrefix(part.Ref, "#/definitions/")]; definition != nil {
		return s.resolve(definition)
	}
	return &schema{refusesAll: true}
}

// without returns the items that are not among the others.
func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// longestText returns the bound on a string's length, which an enum sets too.
func longestText(s *schema) *int64 {
	if len(s.Enum) == 0 {
		return s.MaxLength
	}
	longest := slices.MaxFunc(s.Enum, func(a, b literal) int { return len(a) - len(b) })
	return new(int64(len(longest) - len(`""`)))
}
