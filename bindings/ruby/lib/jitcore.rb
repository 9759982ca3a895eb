# frozen_string_literal: true

require "jitcore/native"
require_relative "jitcore/handle"
require_relative "jitcore/engine"
require_relative "jitcore/library"
require_relative "jitcore/namespace"
require_relative "jitcore/image"
require_relative "jitcore/stack_map"
require_relative "jitcore/code_cache"
require_relative "jitcore/diff"
