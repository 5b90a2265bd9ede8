{# A parameter is defined where it first appears; tied rates point back at it. #}
{% macro parameter(input, group) %}
{% set p = group[input] %}
{% if group.items() | selectattr(1, "eq", p) | map("first") | first != input %}
<{{ input }} idref="{{ p.id }}"/>
{%- else %}
<{{ input }} id="{{ p.id }}" spec="beast.base.inference.parameter.RealParameter" lower="0"
{%- if p.kind in ("pinv", "frequencies") %} upper="1"{% endif %} estimate="{{ 'true' if p.kind else 'false' }}" value="{{ p.value }}"/>
{%- endif %}
{% endmacro %}
<siteModel id="siteModel{{ part.suffix }}" spec="beast.base.evolution.sitemodel.SiteModel" gammaCategoryCount="{{ part.categories }}">
    {% for input in part.site_inputs %}
    {{ parameter(input, part.site_inputs) }}
    {% endfor %}
    <substModel id="{{ part.name }}{{ part.suffix }}" spec="beast.base.evolution.substitutionmodel.{{ part.spec }}">
        {% for input in part.inputs if input != "frequencies" %}
        {{ parameter(input, part.inputs) }}
        {% endfor %}
        {% if "frequencies" in part.inputs %}
        <frequencies spec="beast.base.evolution.substitutionmodel.Frequencies">
            {{ parameter("frequencies", part.inputs) }}
        </frequencies>
        {% endif %}
    </substModel>
</siteModel>
