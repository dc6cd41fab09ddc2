demo: true
persistence: {enabled: false}
