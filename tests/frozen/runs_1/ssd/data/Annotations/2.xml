<annotation><filename>2.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>29</xmin><ymin>15</ymin><xmax>42</xmax><ymax>27</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>6</xmin><ymin>8</ymin><xmax>26</xmax><ymax>19</ymax></bndbox></object>
</annotation>
