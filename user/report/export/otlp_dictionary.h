/*
 * The tables that the profiles of one OTLP request share. Each function returns a place in one of
 * them, and adds the entry unless an equal one is there.
 */
#pragma once

#include <otlp.pb-c.h>

#include "report/analysis/traces.h"

struct otlp_dictionary;

struct otlp_dictionary *otlp_dictionary_new(const struct profile *profile);
void otlp_dictionary_free(struct otlp_dictionary *dictionary);

int32_t otlp_string(struct otlp_dictionary *dictionary, const char *bytes);
int32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, const char *value);
int32_t otlp_stack(struct otlp_dictionary *dictionary, const struct trace *trace);

/* The tables so far, as a Dictionary message. Valid until the next entry is added. */
ProtobufCBinaryData otlp_dictionary_bytes(const struct otlp_dictionary *dictionary);

/* For the caller to free. */
ProtobufCBinaryData otlp_pack(const ProtobufCMessage *message);
